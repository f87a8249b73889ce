/* The token lives in sessionStorage, which no other origin or tab can read, and goes when the tab closes. */

const KEY = "spate-token";

export const storedToken = () => sessionStorage.getItem(KEY);

export const forgetToken = () => sessionStorage.removeItem(KEY);

/**
 * Takes the token alone, or a whole address that has it.
 * @param {string} text
 */
export function storeToken(text) {
  const fragment = new URLSearchParams(text.slice(text.indexOf("#") + 1));
  sessionStorage.setItem(KEY, (fragment.get("token") ?? text).trim());
}

/** Moves a token out of the address, so that a link copied from there is safe to share. */
export function takeTokenFromAddress() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (!fragment.has("token")) return false;
  storeToken(location.hash);
  fragment.delete("token");
  history.replaceState(null, "", `#${fragment}`);
  return true;
}
