# For mcp-server-sqlite: a shop whose agent may read and correct its users and orders, and never sees `salaries`.
unlisted_tools: deny

tools:
  list_tables: {}

  describe_table:
    arguments:
      table_name: {enum: [users, orders], required: true}

  read_query:
    arguments:
      query:
        required: true
        sql: {dialect: sqlite, tables: [users, orders], max_rows: 100}
        on_violation: suggest_clamp

  write_query:
    arguments:
      query:
        required: true
        sql: {dialect: sqlite, statements: [insert, update, select], tables: [users, orders], where: required}
