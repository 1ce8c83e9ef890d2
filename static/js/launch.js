// Presets fill in the form where it stands, so the text and the chosen files stay.
(() => {
  const form = () => document.getElementById("launch");
  const valuesOf = (preset) => Object.entries(JSON.parse(preset.dataset.preset));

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
    for (const [name, value] of valuesOf(preset)) form().elements[name].value = value;
    form().dispatchEvent(new Event("input", { bubbles: true }));
  });

  document.addEventListener("input", () => {
    for (const preset of document.querySelectorAll("[data-preset]")) {
      const isOn = valuesOf(preset).every(([name, value]) => form().elements[name].value === String(value));
      preset.ariaCurrent = isOn ? "true" : null;
    }
  });
})();
