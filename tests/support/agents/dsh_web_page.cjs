// The 0.2.1rc2 wheel holds a package where the page's workspace controller cannot find it, so its web page
// does not start. For the tests that open that page, this tells Node where the package is.
const { registerHooks } = require('node:module')

const MISLAID = '@deepseek-ai/dsh-host-directory-picker'
const url = `file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules/${MISLAID}-browse/node_modules/${MISLAID}/lib/index.js`

registerHooks({
  resolve: (specifier, context, next) => specifier === MISLAID ? { url, shortCircuit: true } : next(specifier, context),
})
