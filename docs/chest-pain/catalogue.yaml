title: Chest pain
intended_use: An example with invented patients, prices and cut-offs. Not for patient care.
label: diagnosis
positive: infarction
currency: EUR
waiting_price: 20
referrals: true
referral_cost: 300
tests:
  - {name: History, columns: [age, hours_of_pain], cost: 0}
  - {name: Troponin, columns: [trop], cost: 12, turnaround: 45}
  - {name: Second troponin, columns: [trop_2], repeats: Troponin, after: [50, 90], cost: 12, turnaround: 45}
findings:
  trop: {title: Troponin, unit: ng/L, min: 0, decimals: 0, conversions: {ug/L: 1000}, codes: [{system: "http://loinc.org", code: 67151-1}]}
  trop_2: {title: Second troponin}
derived:
  rise: {formula: abs(trop_2 - trop), unit: ng/L, title: Change in troponin}
