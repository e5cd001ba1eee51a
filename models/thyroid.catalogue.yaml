# The catalogue of the shipped thyroid model. `workup data thyroid` writes its cohort.
# Codes under urn:workup:thyroid are local ones, for items that have no fitting LOINC code.
title: Hypothyroidism
label: diagnosis
currency: CAD
ignore:
  # The free thyroxine index is calculated from TT4 and T4U, and is not a test of its own.
  - FTI
  # The source of the referral means nothing at another laboratory.
  - referral_source
  # These answers are left out to keep the history short.
  - query_on_thyroxine
  - on_antithyroid_medication
  - sick
  - pregnant
  - I131_treatment
  - query_hypothyroid
  - query_hyperthyroid
  - lithium
  - goitre
  - tumor
  - hypopituitary
  - psych

intended_use: >-
  This model shows the software and is not validated for patient care. It sorts patients who were
  referred for thyroid tests in the 1980s, and it misses secondary hypothyroidism.

diagnoses:
  negative: Not hypothyroid
  compensated hypothyroid: Compensated (subclinical) hypothyroidism
  primary hypothyroid: Primary hypothyroidism
  # Two patients are too few to learn from. They stay in, so that missing them counts as an error.
  secondary hypothyroid: Secondary hypothyroidism

# The labels seldom call these patients hypothyroid, so without this rule some would go untested.
must_order:
  - {test: TSH, when: [{finding: on_thyroxine, op: "==", value: "yes"}]}
  - {test: TSH, when: [{finding: thyroid_surgery, op: "==", value: "yes"}]}

# The turnarounds (in minutes), the limits on values and the limits on a result's age are our own
# estimates, and come from no guideline or laboratory.
tests:
  - name: history
    title: History
    columns: [age, sex, on_thyroxine, thyroid_surgery]
    cost: 0
    codes: [{system: &local "urn:workup:thyroid", code: history}]
  - name: TSH
    title: TSH
    columns: [TSH]
    cost: 22.78
    group: blood_draw
    discounted_cost: 20.68
    delayed: true
    turnaround: 120
    codes:
      - {system: &loinc "http://loinc.org", code: 3016-3}
      - {system: *loinc, code: 11579-0}
      - {system: *loinc, code: 11580-8}
  - name: TT4
    title: Total thyroxine (T4)
    columns: [TT4]
    cost: 14.51
    group: blood_draw
    discounted_cost: 12.41
    delayed: true
    turnaround: 120
    codes: [{system: *loinc, code: 14921-1}, {system: *loinc, code: 3026-2}]
  - name: T4U
    title: Thyroxine uptake
    columns: [T4U]
    cost: 11.41
    group: blood_draw
    discounted_cost: 9.31
    delayed: true
    turnaround: 120
    # Uptake assays differ in scale and even in direction, and the source does not name its assay.
    codes: [{system: *local, code: T4U}]
  - name: T3
    title: Total triiodothyronine (T3)
    columns: [T3]
    cost: 11.41
    group: blood_draw
    discounted_cost: 9.31
    delayed: true
    turnaround: 120
    codes: [{system: *loinc, code: 14930-2}, {system: *loinc, code: 3053-6}]

# The source states no units. These are the ones that its values fit.
findings:
  age:
    title: Age
    unit: years
    min: 0
    max: 125
    from_patient: birth_date
    max_age_days: 365
    codes: [{system: *loinc, code: 30525-0}, {system: *loinc, code: 21612-7}]
  sex:
    title: Sex
    choices: {female: F, male: M}
    from_patient: sex
    codes: [{system: *loinc, code: 76689-9}]
  on_thyroxine:
    title: Takes thyroxine
    choices: {"no": 0, "yes": 1}
    max_age_days: 90
    codes: [{system: *local, code: on_thyroxine}]
  thyroid_surgery:
    title: Past thyroid surgery
    choices: {"no": 0, "yes": 1}
    codes: [{system: *local, code: thyroid_surgery}]
  TSH:
    title: TSH
    unit: mU/L
    min: 0
    max: 2000
    max_age_days: 90
    conversions: {mIU/L: 1}
    codes:
      - {system: *loinc, code: 3016-3}
      - {system: *loinc, code: 11579-0}
      - {system: *loinc, code: 11580-8}
  TT4:
    title: Total thyroxine (T4)
    unit: nmol/L
    min: 0
    max: 1500
    max_age_days: 90
    conversions: {ug/dL: 12.87}
    codes: [{system: *loinc, code: 14921-1}, {system: *loinc, code: 3026-2}]
  T4U:
    title: Thyroxine uptake ratio
    min: 0.1
    max: 5
    max_age_days: 90
    codes: [{system: *local, code: T4U}]
  T3:
    title: Total triiodothyronine (T3)
    unit: nmol/L
    min: 0
    max: 50
    max_age_days: 90
    conversions: {ng/dL: 0.01536, ng/mL: 1.536}
    codes: [{system: *loinc, code: 14930-2}, {system: *loinc, code: 3053-6}]

card:
  developer: The workup project, which ships this model as an example.
  contact: The maintainers of the workup project.
  funding: None is declared.
  data_source: >-
    The file allhypo.data of UCI Thyroid Disease (CC BY 4.0, doi:10.24432/C5D010): records of the
    Garvan Institute in Sydney, supplied by Ross Quinlan. The source states no units. We inferred
    mU/L for TSH, and nmol/L for T3 and T4, from the values.
  data_dates: Up to 1987.
  local_relevance: None is claimed. Train on your own patients, or measure this model on them.
  fairness: >-
    Nothing was adjusted for fairness. Two thirds of the patients are women and only 80 are under
    18, so read the figures by sex and age before the overall ones.
  monitoring: The service reports volume, spend, confirmed accuracy and drift for each model.
  prices: >-
    The assays have Peter Turney's prices (Journal of Artificial Intelligence Research 2, 1995), in
    Canadian dollars of that time, and the history is taken as free. The price of an error, the
    turnarounds, and the limits on values and on a result's age are our own estimates.
  population: >-
    2,800 patients aged 1 to 94 who were referred for thyroid tests. 154 had compensated, 64 had
    primary and 2 had secondary hypothyroidism.
  users: Analysts, engineers and clinicians who are trying the software.
  decision_role: >-
    It proposes tests and a diagnosis, with its reasons, for a professional to judge. Our own rule
    demands a TSH of patients who take thyroxine or have had thyroid surgery. The rest is learnt.
  out_of_scope: >-
    Any care of real patients. It knows nothing of hyperthyroidism, pituitary disease, pregnancy,
    newborns, the dosing of thyroxine, free T4, or today's assays and prices.
  outcome: >-
    The diagnosis in the institute's record. These labels rest on the same assays that the model
    orders, so its accuracy is agreement with the laboratory's reading of them, and not with an
    independent reference standard.
  missing_data: >-
    The gaps are those of real practice: 284 patients have no TSH, and none of them is labelled
    hypothyroid. One age was recorded as 455. We treat it as unknown, and keep the patient.
  risks: >-
    A pathway that stops at a normal TSH misses secondary hypothyroidism, in which TSH is not
    raised. The two such patients are kept, and count as errors when missed. The labels seldom call
    a patient hypothyroid who takes thyroxine or has had thyroid surgery, even with a raised TSH,
    and the model copies that. The doctors also looked for other thyroid diseases, so the saving
    against their orders overstates what a laboratory would save. Age and sex are inputs.
  external_validation: None.
  updates: None are planned.
