// Streamlit loads this file's text as a blob, from which only a full URL can be imported.
export default async function ({ parentElement, data }) {
  const url = (name) => new URL(`/editor/${name}`, location.href).href;
  // Asking for all modules at once saves a round trip for each level of imports.
  const [{ mount }] = await Promise.all(["main.js", ...data.modules].map((name) => import(url(name))));
  return mount(parentElement, data);
}
