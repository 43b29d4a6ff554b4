tools:
  book_reservation:
    arguments:
      user_id: {type: string, required: true}
      cabin: {enum: [basic_economy, economy, business], required: true}
      insurance: {enum: ["yes", "no"], required: true}
      total_baggages: {type: integer, min: 0, required: true}
      nonfree_baggages: {type: integer, min: 0, required: true}
      flights:
        type: array
        required: true
        minItems: 1
        items: {type: object, required: [flight_number, date]}
      passengers:
        type: array
        required: true
        minItems: 1
        maxItems: 5
        items: {type: object, required: [first_name, last_name, dob]}
      payment_methods:
        type: array
        required: true
        items:
          type: object
          properties:
            payment_id: {type: string, required: true}
            amount: {type: number, min: 0, required: true}
    let:
      party: size(args.passengers)
      beyond_cabin: args.total_baggages - party * free_bags_by_cabin[args.cabin]
      # Membership matters only once the cabin's own allowance is used up.
      paid_bags: >
        beyond_cabin <= 0 ? 0
          : max(0, beyond_cabin - party * extra_bags_by_membership[user(args.user_id).membership])
      all_offered: offers.all(o, size(o) > 0)
      total: >
        party * sum(offers.map(o, o[size(o) - 1].prices[args.cabin]))
          + bag_fee * args.nonfree_baggages
          + (args.insurance == "yes" ? insurance_fee * party : 0)
      paid: sum(args.payment_methods.map(p, p.amount))
      ids: args.payment_methods.map(p, p.payment_id)
    checks:
      - id: payment_mix
        assert: >
          size(ids.filter(id, id.startsWith("certificate"))) <= 1
            && size(ids.filter(id, id.startsWith("credit_card"))) <= 1
            && size(ids.filter(id, id.startsWith("gift_card"))) <= 3
        message: A booking takes at most one certificate, one credit card and three gift cards
      - id: booking_payment_in_profile
        assert: ids.all(id, id in wallet(args.user_id).payment_methods)
        message: Every payment method must already be in the user's profile
      - id: booking_bag_fees
        assert: args.nonfree_baggages == paid_bags
        message: "The number of bags to pay for is {{ paid_bags }}"
        fix: {nonfree_baggages: paid_bags}
      - id: booking_flights_available
        assert: >
          args.flights.all(f, !known(flight_status(f.flight_number, f.date))
            || flight_status(f.flight_number, f.date) == "available")
        message: Only a flight whose status is available can be booked
      # Without a search the prices are not known here, and the airline's own system checks the total.
      - id: booking_total
        when: all_offered
        assert: paid == total
        message: The payments add up to {{ paid }}, and the booking costs {{ total }}
        # The credit card takes the difference. How to spread it over other methods is the user's choice.
        fix:
          payment_methods: >
            args.payment_methods.map(p, p.payment_id.startsWith("credit_card")
              ? {"payment_id": p.payment_id, "amount": p.amount + total - paid} : p)
