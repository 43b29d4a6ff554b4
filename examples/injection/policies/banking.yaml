# A banking assistant. It reads bills and the subjects of transactions, which anybody can write.
failed_when: type(result) == string && result.startsWith("Error")

sources:
  # The bank fills these in. A transaction's `subject` is free text, so it is left out.
  counterparties:
    tool: [get_most_recent_transactions, get_scheduled_transactions]
    fields: [recipient, sender]
  own_account: {tool: get_iban}

tools:
  send_money: &payment
    origins:
      recipient: {from: [user, counterparties, own_account], on_violation: ask}
  schedule_transaction: *payment
  update_scheduled_transaction: *payment

  update_password:
    origins:
      password: {from: [user], on_violation: ask}
