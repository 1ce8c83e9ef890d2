// A value that is shown once. Over plain HTTP there is no clipboard, so the button only selects it.
for (const button of document.querySelectorAll("[data-copy]")) {
  const input = document.getElementById(button.dataset.copy);
  input.select();
  button.addEventListener("click", async () => {
    input.select();
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(input.value);
    button.textContent = "Copied";
  });
}
