id: assessment
name: Damage assessment
roles: [claims]
business_reference:
  key: ${ input.claim }
  parts: {claimant: "${ input.?claimant.orValue('Alderbrook Joinery') }"}
steps:
  - id: assess
    kind: task
    title: Assess claim ${ input.claim }
    priority: ${ input.?priority.orValue(50) }
    due: ${ input.?due.orValue("3d") }
    payload:
      claimant: ${ input.?claimant.orValue("Alderbrook Joinery") }
      policy_number: 1234567890123456789
      claimed_amount: 5200.5
      happened_on: "2030-01-31"
      earlier_claims: false
      address: {street: 4 Mill Lane, town: Alderbrook}
      items:
        - {description: Oak workbench, quantity: 2, price: 1420.25}
        - {description: Band saw, quantity: 1, price: 2360.75}
    outcomes: [approve, reject]
    form:
      type: object
      required: [amount, covered]
      properties:
        amount: {type: number, title: Amount to pay, minimum: 1, description: Without the excess.}
        covered: {type: boolean, title: Covered by the policy}
        cause: {enum: [fire, water_damage, theft]}
        visited_on: {type: string, format: date}
        call_back: {type: string, format: date-time}
        checks: {type: array, items: {enum: [photos, invoice]}}
        contact:
          type: object
          required: [name]
          properties:
            name: {type: string}
            email: {type: string, format: email, title: E-mail}
        lines:
          type: array
          maxItems: 3
          items:
            type: object
            title: Line
            required: [item, count]
            properties:
              item: {type: string}
              count: {type: integer, minimum: 1}
        urgent: {type: boolean, title: Pay at once}
        note: {type: string}
    outcome_forms:
      reject:
        type: object
        required: [reason]
        properties:
          reason: {type: string, minLength: 5}
    next: [{to: confirm, outcome: approve}, {to: confirm, outcome: reject}]
  - id: confirm
    kind: task
    title: Confirm claim ${ input.claim }
    distinct_from: [assess]
