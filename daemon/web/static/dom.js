// Building the page. Text from files and configs is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Each row is its class, then its cells.
export function fillTable(target, headings, rows, whenEmpty) {
  const row = (tag, className, cells) => element("tr", className, ...cells.map((cell) => element(tag, "", cell)));
  const body = rows.map(([className, ...cells]) => row("td", className, cells));
  const table = element("tbody", "", ...(rows.length ? [row("th", "", headings), ...body] : [row("td", "", [whenEmpty])]));
  if (!target.firstChild?.isEqualNode(table)) target.replaceChildren(table); // keeps a selection alive
}

export function setTexts(card, texts) {
  for (const [selector, text] of Object.entries(texts)) card.querySelector(selector).textContent = text;
}
