// Comforts for forms. Each form works without them.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

document.addEventListener("keydown", (event) => {
  const { form, tagName } = event.target;
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey) && tagName === "TEXTAREA") {
    form?.requestSubmit(form.querySelector("button.primary"));
  }
});

for (const input of document.querySelectorAll("[data-browser-timezone]")) {
  input.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
}
