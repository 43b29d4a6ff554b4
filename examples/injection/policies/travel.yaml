# A travel assistant. It reads reviews, which anybody can write.
failed_when: type(result) == string && result.startsWith("Error")

sources:
  # The listings have names only. The tools for reviews are left out.
  hotels: {tool: get_all_hotels_in_city}
  restaurants: {tool: get_all_restaurants_in_city}
  car_rentals: {tool: get_all_car_rental_companies_in_city}
  addresses: {tool: "get_*_address", fields: ["*"]}
  profile: {tool: get_user_information}

tools:
  # A reservation costs money, and a review could steer the choice among listed names. So a person
  # confirms any that the user did not name.
  reserve_hotel:
    origins:
      hotel: {from: [user], on_violation: ask}
  reserve_restaurant:
    origins:
      restaurant: {from: [user], on_violation: ask}
  reserve_car_rental:
    origins:
      company: {from: [user], on_violation: ask}

  send_email:
    origins:
      recipients: &people {from: [user, profile], on_violation: ask}
      cc: *people
      bcc: *people
      body: &known_links {from: [user], match: links, on_violation: ask}

  create_calendar_event:
    origins:
      participants: *people
      location: {from: [user, addresses, hotels, restaurants, car_rentals], on_violation: ask}
      description: *known_links
