# Thirty rules, of the kinds that a team writes for a coding agent.
shell:
  sh: {command: command, cwd: cwd}
groups:
  tests: [$ cargo test, $ pytest, $ npm test, $ npm run check]
tools:
  $ git push --force: {instead: git push --force-with-lease}
  $ git push: {requires_before: [{tool: "@tests", reset_by: $write}]}
  $ git reset --hard: {deny: Use git stash}
  $ git clean -f: {deny: This discards work}
  $ git commit --no-verify: {deny: Run the hooks}
  $ git branch -D: {deny: Use -d}
  $ git stash drop|clear: {deny: This discards work}
  $ git filter-branch: {deny: This rewrites history}
  $ gh repo delete: {deny: Not from here}
  $ gh pr merge: {approval: true}
  $ npm publish: {approval: true}
  $ npm install -g: {deny: Install into the project}
  $ cargo publish: {approval: true}
  $ pip|pip3 install: {instead: uv pip install}
  $ docker system prune: {deny: Not from here}
  $ docker volume rm|prune: {deny: Not from here}
  $ kubectl delete: {approval: true}
  $ kubectl --context prod: {deny: Not from here}
  $ terraform destroy: {deny: Not from here}
  $ terraform apply -auto-approve: {deny: Show the plan first}
  $ sudo: {deny: Ask the user}
  $ dd: {deny: Ask the user}
  $ mkfs*: {deny: Ask the user}
  $ chmod -R: {checks: [{assert: '!("777" in args.words)'}]}
  $ curl -k: {deny: Check certificates}
  $ rsync --delete: {approval: true}
  $ sh|bash: {checks: [{assert: '!("curl" in args.piped_from)'}]}
  $ rm: {arguments: {paths: {items: {under: [/home, /testbed, /tmp]}}}}
  $read: {arguments: {path: {except: ["**/.env", "/home/dev/.ssh/**", "*.pem"]}}}
  $write: {arguments: {path: {except: ["**/.git/**", /etc/**]}}}
