# An invented protocol: blood tests and an ultrasound for everyone, and a CT when in doubt.
steps:
  first:
    order: [White cells, CRP, Ultrasound]
    then:
      - {when: [{finding: Ultrasound, op: ">=", value: 7}], answer: appendicitis}
      - {when: [{finding: White cells, op: "<", value: 10}], answer: other}
      - {go: scan}
    if_missing: {go: scan}
  scan:
    order: [CT]
    then:
      - {when: [{finding: CT, op: "==", value: inflamed}], answer: appendicitis}
      - {answer: other}
