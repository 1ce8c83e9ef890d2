// The inbox by keyboard. A live update changes the list but never the open card, so a key can't hit an unseen one.
(() => {
  const byId = (id) => document.getElementById(id);
  const entries = () => [...document.querySelectorAll(".entry")];
  const openEntry = () => entries().find((entry) => entry.dataset.card === byId("card")?.dataset.card);
  const open = (entry) => entry?.querySelector("a").click();
  const isTyping = (element) => element.matches("textarea, select, input:not([type=checkbox])");
  let paneRequests = 0;

  function move(by) {
    const all = entries();
    open(all[Math.max(all.indexOf(openEntry()) + by, 0)]);
  }

  function press(key) {
    const inBulk = !byId("card")?.matches(".edited, .noted") && document.querySelector(".entry :checked") && document.querySelector(`[data-bulk-key="${key}"]`);
    const control = inBulk || document.querySelector(`#card [data-key~="${key}"]`);
    if (control?.matches("textarea")) return control.focus();
    if (control && getComputedStyle(control).pointerEvents === "none") return; // the card has only just appeared
    control?.click();
    if (control?.matches("summary")) control.parentElement.querySelector("input:not([type=hidden]), textarea, select")?.focus();
  }

  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return event.target.blur();
    if (isTyping(event.target) || event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/.test(event.key)) return;
    event.preventDefault();
    if (paneRequests) return;
    if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
    else if (event.repeat) return; // a key that is held down decides one card, not all
    else if (event.key === "x") openEntry()?.querySelector("input")?.click();
    else press(event.key);
  });

  function markOpenCard() {
    const card = byId("card");
    const current = openEntry();
    for (const entry of entries()) {
      entry.querySelector("a").ariaCurrent = entry === current ? "true" : null;
      // A decision on the selection would leave behind what was typed on this one.
      const box = entry.querySelector("input");
      if (box && (box.disabled = drafts.has(entry.dataset.card))) box.checked = false;
    }
    if (byId("others-have-drafts")) {
      const others = entries().some((entry) => entry !== current && drafts.has(entry.dataset.card));
      byId("others-have-drafts").hidden = !others;
      if ((byId("id-also_waiting").disabled = others)) byId("id-also_waiting").checked = false;
    }
    if (card) byId("card-gone").hidden = Boolean(current || !("pending" in card.dataset) || byId("more-cards"));
  }

  function showNewCard() {
    drafts.restore();
    history.replaceState(null, "", byId("card")?.dataset.url ?? `/inbox/${location.search}`);
    if (!document.querySelector("#card [aria-invalid]")) byId("card-title")?.focus({ preventScroll: true });
    if (byId("pane").getBoundingClientRect().top < 0) byId("pane").scrollIntoView();
    showOpenEntry();
  }

  function showOpenEntry() {
    const [list, entry] = [byId("cards"), openEntry()];
    if (entry) list.scrollTop += entry.getBoundingClientRect().top - list.getBoundingClientRect().top - list.clientHeight / 2;
  }

  drafts.restore();
  markOpenCard();
  showOpenEntry();
  document.addEventListener("input", markOpenCard);

  const isForPane = (ctx) => ctx.sourceEvent?.type === "click" || ctx.sourceEvent?.type === "submit";
  function countRequests(by) {
    paneRequests += by;
    const pane = byId("pane");
    if (pane) pane.ariaBusy = paneRequests ? "true" : null;
  }

  htmx.registerExtension("inbox", {
    htmx_before_request: (element, { ctx }) => void countRequests(+isForPane(ctx)),
    htmx_finally_request(element, { ctx }) {
      countRequests(-isForPane(ctx));
      markOpenCard();
      if (isForPane(ctx)) showNewCard();
      else if (byId("no-card") && !paneRequests) open(entries()[0]);
    },
  });
})();
