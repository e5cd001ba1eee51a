steps:
  first:
    order: [Troponin]
    then:
      - when: [{finding: trop, op: "<", value: 7}, {finding: hours_of_pain, op: ">", value: 3}]
        answer: other
      - {when: [{finding: trop, op: ">=", value: 70}], answer: infarction}
      - {go: second}
  second:
    order: [Second troponin]
    then:
      - when: [{any: [{finding: rise, op: ">=", value: 8}, {finding: trop_2, op: ">=", value: 70}]}]
        answer: infarction
      - when: [{finding: trop, op: "<", value: 20}, {finding: rise, op: "<", value: 4}]
        answer: other
      - {refer: true}
