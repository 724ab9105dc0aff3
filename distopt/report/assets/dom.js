// Making elements. Users' text reaches the page only as text nodes.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A row of buttons of which one is pressed. Gives a function that shows which.
function toggles(parent, names, onPress) {
  const buttons = names.map((name, i) => element("button", { onclick: () => onPress(i) }, name));
  parent.append(...buttons);
  return (pressed) => buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === pressed));
}

function copies(button, text) {
  const name = button.textContent;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = name), 1500);
    } catch {
      prompt("This browser does not let the page copy. Here is the text:", text());
    }
  };
}

function download(name, blob) {
  const link = element("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function pieces(items, size) {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) => items.slice(i * size, (i + 1) * size));
}

// Lets a long name such as `wing_root_chord` wrap between its words.
function breakable(name) {
  return name.length > 14 ? name.split(/(?<=[_./])/).flatMap((word) => [word, element("wbr")]) : [name];
}
