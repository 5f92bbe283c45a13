// Making and wording what the page shows. Names come from users, so they are only ever set as text.

export function element(tag, { testid, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  if (testid) made.dataset.testid = testid;
  made.append(...children);
  return made;
}

/** Follow a clicked link within the dashboard, without loading Streamlit anew. */
export function follow(event, address) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState({}, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** A function that fills `parent` with what `build` gives, whenever `signature` is not as last time. */
export function refilled(parent) {
  let last;
  return (signature, build) => {
    if (last !== (last = JSON.stringify(signature))) parent.replaceChildren(...build());
  };
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const readable = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 2 * 3600 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
