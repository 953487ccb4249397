// shake_read and shake_find, as tools of DSH's.

export function toolFor(ctx, definition, shakerOf) {
  return {
    ...definition,
    isConcurrencySafe: () => true,
    // A script that calls the tool gets this value, and the model what `render` makes of it.
    async execute(args, { agent, signal }) {
      const images = await takesImages(ctx, agent, signal)
      const question = { op: 'tool', name: definition.name, args, images }
      const { content: [{ text }, image], isError } = await shakerOf(agent).ask(question)
      if (isError) throw new Error(text)
      if (!image) return JSON.parse(text)
      const data = Buffer.from(image.data, 'base64')
      return { ...JSON.parse(text), image: await ctx.get('attachments').saveImage({ data, mediaType: image.mimeType }) }
    },
    output: {
      schema: { type: 'object' },
      render: (_, { image, ...answer }) => [
        { type: 'text', text: JSON.stringify(answer) },
        ...image ? [{ type: 'image', attachment: image }] : [],
      ],
    },
  }
}

async function takesImages(ctx, agent, signal) {
  const { provider, model } = agent.session.requestHeader()?.config ?? agent.options
  const info = await ctx.get('llm').resolveModelInfo(provider, model, signal).catch(() => undefined)
  return Boolean(ctx.get('attachments') && info?.inputModalities?.includes('image'))
}
