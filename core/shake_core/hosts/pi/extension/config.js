// shake's extension for pi. It picks the moments, and the Python core decides and words everything else.
// `shake install pi` joins the files of this extension into one, and adds the function `config` as its last line.
export const CONFIG = config();

export function deadBecause(cause) {
  return CONFIG.dead.replace("{cause}", () => cause);
}
