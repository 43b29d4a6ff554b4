# What the agent has looked up, and the airline's price list. The other files build on these.
failed_when: type(result) == string && result.startsWith("Error")

facts:
  user: {from: get_user_details, key: user_id}
  # A new certificate is a new way to pay, so an older profile no longer lists them all.
  wallet: {from: get_user_details, key: user_id, reset_by: send_certificate}
  reservation:
    from: get_reservation_details
    key: reservation_id
    updated_by: [book_reservation, cancel_reservation, "update_reservation_*"]
  flight_status: {from: get_flight_status, key: [flight_number, date]}

let:
  # This world's clock stands still. A live agent would use `now` and its date.
  clock: timestamp("2024-05-15T15:00:00-05:00")
  today: '"2024-05-15"'

  bag_fee: 50
  insurance_fee: 30
  free_bags_by_cabin: {basic_economy: 0, economy: 1, business: 2}
  extra_bags_by_membership: {regular: 0, silver: 1, gold: 2}

  booked: reservation(args.reservation_id)
  # The reservation system goes on showing the old cabin after a change, so the change itself is believed.
  changes: calls("update_reservation_flights").filter(c, c.args.reservation_id == args.reservation_id)
  cabin: 'size(changes) > 0 ? changes[size(changes) - 1].args.cabin : booked.cabin'
  has_flown: >
    booked.flights.exists(f, known(flight_status(f.flight_number, f.date))
      ? flight_status(f.flight_number, f.date) in ["flying", "landed"]
      : f.date < today)

  # For each flight in the call, what searches have said of it, oldest first.
  offers: >
    args.flights.map(f,
      calls("search_direct_flight").filter(c, c.args.date == f.date)
        .map(c, c.result.filter(o, o.flight_number == f.flight_number)).flatten()
      + calls("search_onestop_flight")
        .map(c, c.result.flatten().filter(o, o.flight_number == f.flight_number && o.date == f.date)).flatten())

tools:
  search_direct_flight:
    arguments:
      date: {type: string, required: true}
