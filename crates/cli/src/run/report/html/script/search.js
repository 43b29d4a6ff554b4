// Finding the conversations that hold every word of a search.

/** A word as it is typed, or as JSON writes it, in any letter case. */
function patternFor(word) {
  const spellings = new Set([word, JSON.stringify(word).slice(1, -1)]);
  const escaped = [...spellings].map((spelling) => spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return new RegExp(escaped.join("|"), "i");
}

/** A word of a search. Conversations share texts, so it remembers which of them hold it. */
class Word {
  constructor(word) {
    this.pattern = patternFor(word);
    this.answers = new Array(texts.length);
  }

  isInText(textNumber) {
    if (textNumber === undefined) return false;
    this.answers[textNumber] ??= this.pattern.test(texts[textNumber]);
    return this.answers[textNumber];
  }

  isInCall(call) {
    const wasSent = call.repair?.some((change) => this.pattern.test(change.before ?? ""));
    return this.pattern.test(call.tool) || this.isInText(call.args) || this.isInText(call.result) || wasSent;
  }

  isInFlag(flag) {
    return flag.reasons.some((reason) => this.pattern.test(reason.rule) || this.pattern.test(reason.message));
  }

  isIn(conversation) {
    return (
      this.pattern.test(conversation.name) ||
      this.pattern.test(conversation.file) ||
      conversation.calls.some((call) => this.isInCall(call)) ||
      conversation.messages.some((message) => this.isInText(message.text)) ||
      conversation.flags.some((flag) => this.isInFlag(flag))
    );
  }
}

/** What a view lists, in order; the words of its search; and how many matches its filter hides. */
function select(view) {
  const filter = filterOf(view);
  const query = (view.search ?? "").trim();
  if (!query) {
    const showsAll = view.all !== undefined || allFlags.length === 0;
    const accepts = filter?.accepts ?? ((conversation) => showsAll || conversation.flags.length > 0);
    return { listed: conversations.filter(accepts), filter, words: [], hidden: 0 };
  }
  const words = query.split(/\s+/).map((word) => new Word(word));
  const [exact, byName, byContent] = [[], [], []];
  let hidden = 0;
  for (const conversation of conversations) {
    if (conversation.name.toLowerCase() === query.toLowerCase()) exact.push(conversation);
    else if (!words.every((word) => word.isIn(conversation))) continue;
    else if (filter && !filter.accepts(conversation)) hidden++;
    else if (words.every((word) => word.pattern.test(conversation.name))) byName.push(conversation);
    else byContent.push(conversation);
  }
  return { listed: [...exact, ...byName, ...byContent], filter, words, hidden };
}
