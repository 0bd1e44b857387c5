# A payment provider reports card disputes by webhook, and not always in order. Whichever event about a dispute comes
# first starts its run, and every one is a signal to that run.
id: dispute
name: Card dispute
roles: [finance]

triggers:
  - id: provider
    kind: event
    connection: payments
    events: [dispute.*]
    input:
      dispute: ${ event.payload.data.id }
      amount: ${ event.payload.data.amount }
      customer: ${ event.payload.data.customer }
    signal:
      name: news
      key: ${ event.payload.data.id }
      payload: {type: "${ event.type }"}

input_schema:
  type: object
  required: [dispute, amount, customer]
  properties:
    dispute: {type: string}
    amount: {type: number}
    customer: {type: string}
business_reference:
  key: ${ input.dispute }

steps:
  - id: open
    kind: fork
    next:
      - respond
      - {to: listen, background: true}

  - id: respond
    kind: task
    name: Respond
    title: ${ input.customer } disputes a charge of ${ input.amount }
    payload: ${ input }
    outcomes: [contest, accept]
    due: 5 business days
    set:
      response: ${ result.outcome }

  - id: listen
    kind: signal
    name: Hear from the provider
    signal: news
    next:
      - {to: withdrawn, when: result.type == 'dispute.withdrawn', interrupt: true}
      - listen

  - {id: withdrawn, kind: end, name: Withdrawn by the customer, output: {response: none}}
