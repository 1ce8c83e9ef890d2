// The model's text, as it is written. Each turn gets a new, empty element from the server.
document.addEventListener("live:news", ({ detail: { writing } }) => {
  const element = writing && document.querySelector(`[data-writing="${CSS.escape(writing.goal_id)}"]`);
  if (element) element.textContent = writing.text;
});
