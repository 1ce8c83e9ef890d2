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

// After a refusal, bring the reason into view, even from inside a fold.
document.addEventListener("htmx:after:swap", ({ detail }) => {
  if (!(detail.ctx.response?.status >= 400)) return;
  const field = document.querySelector("[aria-invalid]");
  field?.closest("details")?.setAttribute("open", "");
  field?.focus();
  (field ?? document.querySelector("main [role=alert]"))?.scrollIntoView({ block: "center" });
});
