// What pi's compaction and some providers need to be told about folded steps.

/** The results that are digests. Each answers a call that shake put in the place of another. */
export function digestsIn(messages) {
  return messages.filter((message, index) => {
    const call = message.role === "toolResult" && messages[index - 1]?.content?.[0];
    return call?.name === "shake_find" && call.id === message.toolCallId && message.toolName !== call.name;
  });
}

/** pi shows its summariser only the first 2,000 characters of a result, but all of a reply. */
export function showDigestsWhole(preparation) {
  for (const messages of [preparation.messagesToSummarize, preparation.turnPrefixMessages]) {
    for (const digest of digestsIn(messages)) messages[messages.indexOf(digest)] = { ...digest, role: "assistant" };
  }
}

/** pi ends a summary with the files that were read and changed, which it takes from the calls it still sees. */
export function listFoldedFiles(fileOps, entries) {
  const prefaces = entries.filter((entry) => entry.customType === "shake-edits");
  const folded = new Set(prefaces.flatMap(({ data }) => Object.values(data.notes).flatMap((note) => note.stamp.folded ?? [])));
  const lists = new Map([["read", fileOps.read], ["write", fileOps.written], ["edit", fileOps.edited]]);
  for (const { id, message } of entries) {
    if (!folded.has(id) || message?.role !== "assistant") continue;
    for (const { name, arguments: args } of message.content) if (typeof args?.path === "string") lists.get(name)?.add(args.path);
  }
}
