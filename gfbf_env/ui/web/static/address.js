// The address names what the page shows: ?game=ID, or ?review=ID with the choices made on it.

export const address = () => Object.fromEntries(new URLSearchParams(location.search));

// Another game or record is a new step for the Back button.
export function setAddress(fields) {
  const { game, review } = address();
  const isNew = (game || review) && (game !== fields.game || review !== fields.review);
  const query = new URLSearchParams(Object.entries(fields).filter(([, value]) => value));
  history[isNew ? "pushState" : "replaceState"](null, "", `?${query}`);
}

export const forgetAddress = () => history.replaceState(null, "", location.pathname);
