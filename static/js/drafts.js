// What is typed on a card stays with it while another is looked at, and over a reload. The buttons say what goes along.
const drafts = (() => {
  const card = () => document.getElementById("card");
  const keyOf = (cardId) => `draft:${cardId}`;

  function label() {
    const edits = document.getElementById("edits");
    card().classList.toggle("edited", Boolean(edits) && typed.within(edits).some(typed.isChanged));
    card().classList.toggle("noted", Boolean(card().querySelector("[name=note]")?.value.trim()));
  }

  document.addEventListener("input", ({ target }) => {
    if (!target.closest("#card")) return;
    label();
    // After a refusal, what was typed has become each field's default.
    const changed = typed.within(card()).filter((field) => typed.isChanged(field) || "refused" in card().dataset);
    typed.keep(keyOf(card().dataset.card), changed);
  });

  function restore() {
    if (!card()) return;
    typed.putBack(keyOf(card().dataset.card), card());
    label();
  }

  return { restore, has: (cardId) => keyOf(cardId) in sessionStorage };
})();
