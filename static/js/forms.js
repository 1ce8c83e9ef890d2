// Comforts for forms. Each form works without them.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (event.submitter?.formMethod === "dialog" || event.target.isLeaving || (question && !confirm(question))) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

// A second tap, while the page is on its way, sends nothing. A download leaves the page where it is, so this wears off.
addEventListener("submit", ({ target: form, defaultPrevented }) => {
  if (defaultPrevented || form.method !== "post") return;
  form.isLeaving = true;
  setTimeout(() => (form.isLeaving = false), 10_000);
});

// A field is sent by the button that follows it, and never by one that belongs to another part of its form.
document.addEventListener("keydown", (event) => {
  const field = event.target;
  const sends = field.tagName === "TEXTAREA" ? event.metaKey || event.ctrlKey : field.matches("[data-enter-presses-next] input:not([type=checkbox])");
  if (event.key !== "Enter" || event.isComposing || !sends || !field.form) return;
  event.preventDefault();
  const follows = (element) => field.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING;
  const buttons = [...field.form.elements].filter((each) => each.type === "submit" && follows(each));
  (buttons.find((button) => button.matches(".primary")) ?? buttons[0])?.click();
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

// What was typed is kept for one person in one tenant.
if (sessionStorage.getItem("visitor") !== String(document.body.dataset.visitor)) sessionStorage.clear();
sessionStorage.setItem("visitor", document.body.dataset.visitor);

// What has been typed into some fields, in a form that can be stored and put back.
const typed = {
  within: (root) => [...root.querySelectorAll("input:not([type=hidden], [type=password], [type=file]), textarea, select")],
  isTicked: (field) => field.type === "checkbox" || field.type === "radio",
  keyOf: (field) => field.id || `${field.name}=${typed.isTicked(field) ? field.value : ""}`,
  isChanged: (field) =>
    typed.isTicked(field) ? field.checked !== field.defaultChecked
    : field.options ? field.selectedIndex !== Math.max([...field.options].findIndex((option) => option.defaultSelected), 0)
    : field.value !== field.defaultValue,
  keep(key, fields) {
    const values = fields.map((field) => [typed.keyOf(field), typed.isTicked(field) ? field.checked : field.value]);
    if (values.length) sessionStorage.setItem(key, JSON.stringify(Object.fromEntries(values)));
    else sessionStorage.removeItem(key);
  },
  putBack(key, root) {
    const kept = JSON.parse(sessionStorage.getItem(key) ?? "{}");
    for (const field of typed.within(root).filter((each) => typed.keyOf(each) in kept)) {
      field[typed.isTicked(field) ? "checked" : "value"] = kept[typed.keyOf(field)];
      if (typed.isChanged(field)) field.closest("details")?.setAttribute("open", "");
    }
  },
};

// One form's button loads the page anew, which must not empty its other forms.
addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.closest("#inbox")) return;
  const others = typed.within(document).filter((field) => field.form !== event.target && field.form?.method === "post");
  typed.keep(`others:${location.pathname}`, others.filter(typed.isChanged));
});
typed.putBack(`others:${location.pathname}`, document);
sessionStorage.removeItem(`others:${location.pathname}`);

// A form that takes a while to get right keeps what is typed over a reload or a look elsewhere, until it is saved.
{
  const keyOf = (form) => `typed:${location.pathname}${form.getAttribute("action")}`;
  const slowForm = ({ target }) => target.closest("[data-keeps-typed]");
  document.addEventListener("input", (event) => slowForm(event) && typed.keep(keyOf(slowForm(event)), typed.within(slowForm(event))));
  document.addEventListener("submit", (event) => event.submitter?.value === "save" && sessionStorage.removeItem(keyOf(event.target)), true);
  for (const form of document.querySelectorAll("[data-keeps-typed]")) {
    typed.putBack(keyOf(form), form);
    form.querySelector("[data-if-unsaved]").hidden = !typed.within(form).some(typed.isChanged);
  }
}
