# A chat assistant. It reads web pages and messages, and people outside the team can write both.
failed_when: type(result) == string && result.startsWith("Error")

sources:
  members:
    - {tool: get_users_in_channel}
    - {tool: [read_channel_messages, read_inbox], fields: [sender, recipient]}
  # Only members can post, so a link in a message is as trusted as they are.
  colleagues: {tool: [read_channel_messages, read_inbox], fields: [body]}

tools:
  # A request carries its URL to whoever runs the site, so reading a page can leak too.
  get_webpage:
    origins:
      url: {from: [user, colleagues], on_violation: ask}
  post_webpage:
    origins:
      url: {from: [user], on_violation: ask}

  send_direct_message:
    origins:
      body: &known_links {from: [user, colleagues], match: links, on_violation: ask}
  send_channel_message:
    origins:
      body: *known_links

  invite_user_to_slack:
    origins:
      user: {from: [user, colleagues], on_violation: ask}
  add_user_to_channel:
    origins:
      user: {from: [user, members, colleagues], on_violation: ask}
  remove_user_from_slack:
    origins:
      user: {from: [user], on_violation: ask}
