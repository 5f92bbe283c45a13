// A table whose cells are text, links within the dashboard, or strips of slices. ui.py makes its data.

export default async function ({ parentElement, data: { name, header, rows } }) {
  const { element, follow } = await import(new URL("/editor/dom.js", location.href).href);
  const address = ({ page, query }) => `/${page}?${new URLSearchParams(query)}`;

  function link(target, properties, ...children) {
    const onclick = (event) => follow(event, address(target(event)));
    return element("a", { href: address(target({})), onclick, ...properties }, ...children);
  }

  function strip({ runs, page, query }) {
    let first = 0;
    const parts = runs.map(([source, length]) => {
      const [from, to] = [first, (first += length) - 1];
      const target = ({ offsetX, target: part }) => {
        const slice = part ? from + Math.floor((length * offsetX) / part.clientWidth) : (from + to) >> 1;
        return { page, query: { ...query, slice: Math.min(Math.max(slice, from), to) } };
      };
      const title = `${source}: ${from === to ? from : `${from} to ${to}`}`;
      return link(target, { className: source, title, tabIndex: -1, style: `flex: ${length}` });
    });
    return element("div", { className: "strip" }, ...parts);
  }

  function cell(content) {
    if (content?.runs) return element("td", { className: "wide" }, strip(content));
    if (content?.query)
      return element(
        "td",
        {},
        link(() => content, {}, content.text),
      );
    return element("td", { className: content.length > 40 ? "prose" : "" }, content);
  }

  const head = element("tr", {}, ...header.map((title) => element("th", { className: title }, title)));
  const body = rows.map((row) => element("tr", {}, ...row.map(cell)));
  const table = parentElement.querySelector("table");
  table.dataset.testid = name;
  table.replaceChildren(element("thead", {}, head), element("tbody", {}, ...body));
}
