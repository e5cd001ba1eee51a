# For the tutorial's invented patients.
label: Diagnosis
positive: appendicitis
currency: EUR
intended_use: An example on invented patients. Not for patient care.
ignore: [Record no]
categorical: [Pain, Fever, CT]
tests:
  - {name: History, columns: [Age, Pain], cost: 0}
  - {name: Fever, columns: [Fever], cost: 1.5}
  - {name: White cells, columns: [White cells], cost: 6}
  - {name: CRP, columns: [CRP], cost: 8.5}
  - {name: Ultrasound, columns: [Ultrasound], cost: 70}
  - {name: CT, columns: [CT], cost: 240}
