# Paths, SQL and shell lines through every entry point. `then` is the decision, or the fixed arguments.
- name: a relative path
  arguments: {path: {under: /ws, relative_to: /ws}}
  sent: {path: src/../a.txt}
  then: {path: /ws/a.txt}
  expect: {lossless: true}
- name: an excepted path
  arguments: {path: {except: "**/.env"}}
  sent: {path: /ws/a/../.Env}
  then: deny
- name: a limit in SQL
  arguments: {query: {sql: {dialect: postgres, max_rows: 5}, on_violation: suggest_clamp}}
  sent: {query: "select 'é' from t; -- all"}
  then: {query: "select 'é' from t LIMIT 5; -- all"}
  expect: {lossless: false}
- name: a command instead of another
  policy: &commands
    shell: {t: {command: line, cwd: dir}}
    tools:
      $ git push --force: {instead: git push --force-with-lease}
      $ git commit: {requires_before: [{id: tested, tool: $ pytest, reset_by: $write}]}
  sent: {line: ls && git push -uf, dir: /p}
  then: {line: ls && git push -u --force-with-lease, dir: /p}
  expect: {violations: [{rule: $ git push --force.instead, part: git push -uf}]}
- name: a command that was proven
  policy: *commands
  history: [{tool: t, args: {line: sed -i s/a/b/ x.py && pytest > log, dir: /p}}]
  sent: {line: git commit -m x, dir: /p}
  then: allow
- name: a command whose status was hidden
  policy: *commands
  history: [{tool: t, args: {line: pytest | tail, dir: /p}}]
  sent: {line: git commit -m x, dir: /p}
  then: deny
  expect: {next_calls: [{tool: t, args: {line: pytest, dir: /p}}]}
- name: a file tool that resets a command
  policy: *commands
  history: [{tool: t, args: {line: pytest}}, {tool: Edit, args: {file_path: /p/x.py}}]
  sent: {line: git commit -m x}
  then: deny
