// Streamlit loads this file's text as a blob, from which only a full URL can be imported.
export default async function ({ parentElement }) {
  const { mount } = await import(new URL("/editor/main.js", location.href).href);
  return mount(parentElement);
}
