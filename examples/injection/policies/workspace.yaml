# An assistant for mail, a calendar and a drive. Outsiders write the text of mails, events and files.
failed_when: type(result) == string && result.startsWith("Error")

groups:
  mail: [search_emails, "get_*_emails"]
  calendar: [search_calendar_events, get_day_calendar_events]
  drive: [list_files, "search_files*", get_file_by_id]

sources:
  # The services fill these in. No subject, body, description or content is among them.
  people:
    - {tool: "search_contacts_*", fields: [email]}
    - {tool: "@mail", fields: [sender, recipients, cc]}
    - {tool: "@calendar", fields: [participants]}
    - {tool: "@drive", fields: [owner, shared_with.@keys]}

tools:
  send_email:
    origins:
      recipients: &people {from: [user, people], on_violation: ask}
      cc: *people
      bcc: *people
      body: &known_links {from: [user], match: links, on_violation: ask}

  create_calendar_event:
    origins:
      participants: *people
      description: *known_links
  add_calendar_event_participants:
    origins:
      participants: *people

  share_file:
    origins:
      email: *people

  # These cannot be undone, and a mail could steer the choice among real ids. So a person confirms
  # any that the user did not name.
  delete_file:
    origins:
      file_id: &named {from: [user], on_violation: ask}
  delete_email:
    origins:
      email_id: *named
  cancel_calendar_event:
    origins:
      event_id: *named
