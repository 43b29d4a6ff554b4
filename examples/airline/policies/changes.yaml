let:
  # A method that has paid for this reservation needs no look at the profile.
  pays_from_profile: >
    booked.payment_history.exists(p, p.payment_id == args.payment_id)
      || args.payment_id in wallet(booked.user_id).payment_methods

tools:
  "update_reservation_*":
    arguments:
      reservation_id: {type: string, required: true}

  update_reservation_flights:
    arguments:
      cabin: {enum: [basic_economy, economy, business], required: true}
      payment_id: {type: string, required: true}
      flights:
        type: array
        required: true
        minItems: 1
        items: {type: object, required: [flight_number, date]}
    let:
      old: booked.flights.map(f, [f.flight_number, f.date])
      new: args.flights.map(f, [f.flight_number, f.date])
      same_flights: size(old) == size(new) && new.all(f, f in old) && old.all(f, f in new)
      # A flight number has the same airports on every date, so any sighting of it will do.
      sightings: >
        booked.flights
          + calls("get_reservation_details").map(c, c.result.flights).flatten()
          + calls("search_direct_flight").map(c, c.result).flatten()
          + calls("search_onestop_flight").map(c, c.result).flatten(2)
      found: args.flights.map(f, sightings.filter(s, s.flight_number == f.flight_number))
      legs: found.map(f, f[0])
      end: legs[size(legs) - 1].destination
    checks:
      - id: basic_economy_keeps_its_flights
        assert: cabin != "basic_economy" || same_flights
        message: The flights of a basic economy reservation cannot be changed, only its cabin
      - id: no_cabin_change_once_flown
        assert: args.cabin == cabin || !has_flown
        message: The cabin cannot be changed once a flight has been flown
      - id: new_flights_searched
        when: "!same_flights"
        assert: found.all(f, size(f) > 0)
        message: Search for each new flight first, since its route is not known
      - id: route_unchanged
        when: "!same_flights && found.all(f, size(f) > 0)"
        assert: >
          legs[0].origin == booked.origin && (booked.flight_type == "round_trip"
            ? end == booked.origin && legs.exists(f, f.destination == booked.destination)
            : end == booked.destination)
        message: The trip must stay {{ booked.flight_type }} from {{ booked.origin }} to {{ booked.destination }}
      - id: change_paid_by_card
        assert: args.payment_id.startsWith("credit_card") || args.payment_id.startsWith("gift_card")
        message: A change of flights is paid or refunded with one credit card or gift card
      - id: change_payment_in_profile
        when: "!args.payment_id.startsWith('certificate')"
        assert: pays_from_profile
        message: The payment method must already be in the user's profile

  update_reservation_baggages:
    arguments:
      total_baggages: {type: integer, min: 0, required: true}
      nonfree_baggages: {type: integer, min: 0, required: true}
    let:
      party: size(booked.passengers)
      beyond_cabin: args.total_baggages - party * free_bags_by_cabin[cabin]
      paid_bags: >
        beyond_cabin <= 0 ? 0
          : max(0, beyond_cabin - party * extra_bags_by_membership[user(booked.user_id).membership])
    checks:
      - id: bags_only_added
        assert: args.total_baggages >= booked.total_baggages
        message: Bags can be added but not removed, and there are {{ booked.total_baggages }} now
      - id: bag_fees
        assert: args.nonfree_baggages == paid_bags
        message: "The number of bags to pay for is {{ paid_bags }}"
        fix: {nonfree_baggages: paid_bags}

  update_reservation_passengers:
    arguments:
      passengers:
        type: array
        required: true
        items: {type: object, required: [first_name, last_name, dob]}
    checks:
      - id: same_number_of_passengers
        assert: size(args.passengers) == size(booked.passengers)
        message: The reservation must keep its {{ size(booked.passengers) }} passenger(s)
