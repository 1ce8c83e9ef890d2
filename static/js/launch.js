// Presets fill in the form where it stands, so the text and the chosen files stay.
(() => {
  const form = () => document.getElementById("launch");
  const valuesOf = (preset) => Object.entries(JSON.parse(preset.dataset.preset));
  // A checkbox has a hidden twin of the same name, which says "false" when it is not ticked.
  const boxOf = (name) => form().querySelector(`[type=checkbox][name="${name}"]`);
  const read = (name) => String(boxOf(name)?.checked ?? form().elements[name].value);
  const set = (name, value) => {
    if (boxOf(name)) boxOf(name).checked = value === "true";
    else form().elements[name].value = value;
  };

  document.addEventListener("click", (event) => {
    const row = event.target.closest("[data-remove]")?.closest("fieldset");
    if (row) {
      event.preventDefault();
      row.closest("details").querySelector("summary").focus();
      row.remove();
    }
    const preset = event.target.closest("[data-preset]");
    if (!preset) return;
    event.preventDefault();
    // A preset replaces another's command, and never one that was typed.
    const suggested = [...document.querySelectorAll("[data-preset]")].map((each) => JSON.parse(each.dataset.preset).until);
    for (const [name, value] of valuesOf(preset)) if (name !== "until" || suggested.includes(read(name))) set(name, value);
    form().dispatchEvent(new Event("input", { bubbles: true }));
  });

  document.addEventListener("input", () => {
    for (const preset of document.querySelectorAll("[data-preset]")) {
      const isOn = valuesOf(preset).every(([name, value]) => name === "until" || read(name) === String(value));
      preset.ariaCurrent = isOn ? "true" : null;
    }
  });
})();
