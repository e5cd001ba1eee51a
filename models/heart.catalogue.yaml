# The catalogue of the shipped heart model. `workup data heart` writes its cohort.
# Codes under urn:workup:heart are local ones, for items that have no fitting LOINC code.
title: Coronary artery disease
label: disease
positive: "1"
ignore: [site]
categorical: [sex, cp, fbs, restecg, exang, slope, thal]
currency: CAD

intended_use: >-
  This model shows the software and is not validated for patient care. Its patients were all
  referred for angiography in the 1980s, which is why "asymptomatic" is a high-risk answer in it.

diagnoses:
  "0": No significant coronary narrowing
  "1": Coronary artery disease

eligibility:
  - {finding: age, op: ">=", value: 18}

# The history and the blood pressure are taken together, at the start.
must_order: [{test: age}, {test: sex}, {test: cp}, {test: trestbps}]

# The thresholds, the costs of errors and of waiting, the turnarounds (in minutes) and the limits
# on a result's age are our own estimates, and come from no guideline or clinic.
thresholds: {rule_out: 0.2, rule_in: 0.8}
# A missed disease costs ten error prices, and a false diagnosis six. No `referral_cost` is
# stated, so a referral costs what the thresholds imply, and the finishing of the work-up.
error_costs: {"1": {"0": 10}, "0": {"1": 6}}
waiting_price: 10

tests:
  - name: age
    title: Age
    columns: [age]
    cost: 1.0
    visit: consultation
    codes: [{system: &loinc "http://loinc.org", code: 30525-0, display: Age}]
  - name: sex
    title: Sex
    columns: [sex]
    cost: 1.0
    visit: consultation
    codes: [{system: *loinc, code: 76689-9, display: Sex assigned at birth}]
  - name: cp
    title: Chest pain history
    columns: [cp]
    cost: 1.0
    visit: consultation
    codes: [{system: &local "urn:workup:heart", code: cp}]
  - name: trestbps
    title: Resting blood pressure
    columns: [trestbps]
    cost: 1.0
    visit: consultation
    codes: [{system: *loinc, code: 85354-9}, {system: *loinc, code: 55284-4}]
  - name: chol
    title: Total cholesterol
    columns: [chol]
    cost: 7.27
    group: blood_draw
    discounted_cost: 5.17
    delayed: true
    turnaround: 120
    codes:
      - {system: *loinc, code: 2093-3}
      # Lipid panels include it, so it is not proposed beside one.
      - {system: *loinc, code: 57698-3}
      - {system: *loinc, code: 24331-1}
  - name: fbs
    title: Fasting glucose
    columns: [fbs]
    cost: 5.2
    group: blood_draw
    discounted_cost: 3.1
    delayed: true
    turnaround: 120
    codes: [{system: *loinc, code: 1558-6}]
  - name: restecg
    title: Resting ECG
    columns: [restecg]
    cost: 15.5
    delayed: true
    turnaround: 15
    codes: [{system: *loinc, code: 11524-6}]
  - name: exercise_ecg
    title: Exercise ECG
    columns: [exang, oldpeak, slope]
    cost: 89.3
    delayed: true
    turnaround: 60
    codes: [{system: *loinc, code: 18752-6}]
  - name: ca
    title: Cardiac fluoroscopy
    columns: [ca]
    cost: 100.9
    delayed: true
    turnaround: 120
    codes: [{system: *local, code: ca}]
  - name: thallium_scan
    title: Exercise thallium scan
    columns: [thalach, thal]
    cost: 103.9
    delayed: true
    turnaround: 240
    codes: [{system: *local, code: thallium_scan}]

findings:
  age:
    title: Age
    unit: years
    min: 0
    max: 125
    from_patient: birth_date
    # A recorded age goes out of date; the birth date does not.
    max_age_days: 365
    codes: [{system: *loinc, code: 30525-0}, {system: *loinc, code: 21612-7}]
  sex:
    title: Sex
    choices: {female: 0, male: 1}
    from_patient: sex
    codes: [{system: *loinc, code: 76689-9}]
    answers:
      female:
        - {system: &snomed "http://snomed.info/sct", code: "248152002"}
        - {system: *loinc, code: LA3-6}
      male:
        - {system: *snomed, code: "248153007"}
        - {system: *loinc, code: LA2-8}
  cp:
    title: Chest pain type
    max_age_days: 90
    choices: {typical angina: 1, atypical angina: 2, non-anginal pain: 3, asymptomatic: 4}
    codes: [{system: *local, code: cp}]
  trestbps:
    title: Resting systolic blood pressure
    max_age_days: 90
    unit: mmHg
    min: 40
    max: 350
    conversions: {kPa: 7.5006}
    codes: [{system: *loinc, code: 8480-6}, {system: *loinc, code: 8459-0}]
    # A stress test reports pressures and tracings under the same codes, but not at rest.
    not_within: &stress_test [{system: *loinc, code: 18752-6}]
  chol:
    title: Total cholesterol
    max_age_days: 365
    unit: mg/dL
    min: 20
    max: 2000
    conversions: {mmol/L: 38.67, g/L: 100}
    codes:
      - {system: *loinc, code: 2093-3}
      - {system: *loinc, code: 14647-2}
      - {system: *loinc, code: 35200-5}
  fbs:
    title: Fasting glucose above 120 mg/dL
    max_age_days: 365
    choices: {"no": 0, "yes": 1}
    threshold: {op: ">", value: 120, unit: mg/dL, then: "yes", otherwise: "no", min: 10, max: 2000}
    conversions: {mmol/L: 18.016, g/L: 100}
    codes:
      - {system: *loinc, code: 1558-6}
      - {system: *loinc, code: 1554-5}
      - {system: *loinc, code: 14771-0}
  restecg:
    title: Resting ECG
    max_age_days: 365
    choices: {normal: 0, ST-T abnormality: 1, left ventricular hypertrophy: 2}
    codes: [{system: *loinc, code: 8601-7}, {system: *loinc, code: 11524-6}]
    not_within: *stress_test
  exang:
    title: Angina on exercise
    max_age_days: 365
    choices: {"no": 0, "yes": 1}
    codes: [{system: *local, code: exang}]
    answers:
      "no":
        - {system: *snomed, code: "373067005"}
        - {system: &yes_no "http://terminology.hl7.org/CodeSystem/v2-0136", code: "N"}
      "yes":
        - {system: *snomed, code: "373066001"}
        - {system: *yes_no, code: "Y"}
  oldpeak:
    title: ST depression on exercise
    max_age_days: 365
    unit: mm
    min: -10
    max: 15
    # At the standard calibration of 10 mm per mV.
    conversions: {mV: 10}
    codes: [{system: *local, code: oldpeak}]
  slope:
    title: ST slope at peak exercise
    max_age_days: 365
    choices: {upsloping: 1, flat: 2, downsloping: 3}
    codes: [{system: *local, code: slope}]
  ca:
    title: Major vessels marked on fluoroscopy
    max_age_days: 365
    min: 0
    max: 3
    whole_number: true
    codes: [{system: *local, code: ca}]
  thalach:
    title: Peak exercise heart rate
    max_age_days: 365
    unit: beats/min
    min: 30
    max: 300
    codes: [{system: *local, code: thalach}]
  thal:
    title: Thallium scan
    max_age_days: 365
    choices: {normal: 3, fixed defect: 6, reversible defect: 7}
    codes: [{system: *local, code: thal}]

card:
  developer: The workup project, which ships this model as an example.
  data_source: >-
    UCI Heart Disease (CC BY 4.0), collected by Andras Janosi (Hungarian Institute of Cardiology,
    Budapest), William Steinbrunn (University Hospital Zurich), Matthias Pfisterer (University
    Hospital Basel) and Robert Detrano (V.A. Medical Center Long Beach and Cleveland Clinic
    Foundation).
  data_dates: The 1980s.
  local_relevance: None is claimed. Train on your own patients, or measure this model on them.
  fairness: >-
    Nothing was adjusted for fairness. Only a fifth of the patients are women, so read the figures
    by sex and age before the overall ones.
  monitoring: The service reports volume, spend, confirmed accuracy and drift for each model.
  prices: >-
    Peter Turney (Journal of Artificial Intelligence Research 2, 1995) took them from Ontario's
    health insurance fee schedule. They are Canadian dollars of that time. The turnarounds, the
    price of waiting and the costs of the two errors are our own estimates.
  population: >-
    920 adults aged 28 to 77, 79% of them men, referred for coronary angiography in the 1980s:
    303 in Cleveland, 294 in Hungary, 200 in Long Beach and 123 in Switzerland. 509 had disease.
  users: Analysts, engineers and clinicians who are trying the software.
  decision_role: >-
    It proposes tests, a rule-out, a rule-in or a referral, with its reasons, for a professional
    to judge. The thresholds are our own choice.
  out_of_scope: >-
    Any care of real patients. It knows nothing of acute chest pain, children, screening of well
    people, or today's tests and prices.
  outcome: >-
    Angiography showed a major coronary vessel narrowed by more than half of its diameter
    ("num" above 0 in the UCI files).
  missing_data: >-
    A cholesterol or blood pressure of 0 in the UCI files is taken as not measured. Gaps follow
    the site: fluoroscopy and the thallium scan are nearly complete only in Cleveland, and no
    Swiss patient has a cholesterol.
  risks: >-
    The share with disease runs from 36% in Hungary to 93% in Switzerland, so the probabilities
    do not carry over to another clinic. Women are few. Age and sex are inputs.
  external_validation: None.
  updates: None are planned.
