tools:
  cancel_reservation:
    arguments:
      reservation_id: {type: string, required: true}
    let:
      is_recent: clock - timestamp(booked.created_at + "-05:00") <= duration("24h")
      airline_cancelled: >
        booked.flights.exists(f, known(flight_status(f.flight_number, f.date))
          && flight_status(f.flight_number, f.date) == "cancelled")
    checks:
      - id: no_cancelling_once_flown
        assert: "!has_flown"
        message: Part of this trip has been flown, so transfer the user to a person
      # Whether insurance covers the user's reason is said in the chat, which no call shows.
      - id: may_cancel
        when: "!has_flown"
        assert: is_recent || cabin == "business" || booked.insurance == "yes" || airline_cancelled
        message: >
          Only a booking of the last 24 hours, a business or insured one, or one that
          get_flight_status shows the airline has cancelled, can be cancelled

  send_certificate:
    arguments:
      user_id: {type: string, required: true}
      amount: {type: number, required: true}
    let:
      trips: calls("get_reservation_details").map(c, c.result).filter(r, r.user_id == args.user_id)
      covered: trips.filter(r, r.insurance == "yes" || r.cabin == "business")
      eligible: 'size(covered) == size(trips) || user(args.user_id).membership != "regular" ? trips : covered'
      settled: calls(["cancel_reservation", "update_reservation_flights"]).map(c, c.args.reservation_id)
    checks:
      - id: compensation_confirmed
        assert: size(trips) > 0
        message: Look up the reservation that the complaint is about first
      - id: may_compensate
        when: size(trips) > 0
        assert: size(eligible) > 0
        message: A regular member with no insurance and no business seat gets no compensation
      - id: compensation_amount
        when: size(eligible) > 0
        assert: >
          eligible.exists(r, args.amount == 100 * size(r.passengers)
            || args.amount == 50 * size(r.passengers) && r.reservation_id in settled)
        message: >
          Compensation is 100 a passenger for a cancelled flight, or 50 a passenger for a delay
          once the reservation has been changed or cancelled
