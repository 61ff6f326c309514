// Remembers the player's name. A second tab is not offered a name that is playing, as it would replace that login.

/** @returns {Promise<string>} This tab's last name, or else this browser's. */
export async function suggestName() {
  try {
    const name = sessionStorage.getItem("name") ?? localStorage.getItem("name") ?? "";
    const { held = [] } = await navigator.locks.query();
    return held.some((lock) => lock.name === `name ${name}`) ? "" : name;
  } catch {
    // The browser is set to store nothing for sites.
    return "";
  }
}

/**
 * Marks a name as playing until `play` is over.
 * @param {string} name
 * @param {() => Promise<string>} play
 * @returns {Promise<string>}
 */
export async function holdName(name, play) {
  try {
    [sessionStorage, localStorage].forEach((storage) => storage.setItem("name", name));
  } catch {
    return play();
  }
  return navigator.locks.request(`name ${name}`, { mode: "shared" }, play);
}
