// Building the page. Strings only ever become text nodes, and links only ever fragments.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child);

export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

export const fragment = (kind, name) => `#${new URLSearchParams({ [kind]: name })}`;

export const link = (kind, name, text = name) => Object.assign(el("a", text), { href: fragment(kind, name) });

// A heading that starts with ">" marks a column of numbers.
export function table(headings, rows) {
  const cell = (tag, column, content) =>
    el(headings[column].startsWith(">") ? `${tag}.number` : tag, content);
  return el(
    "table",
    el(
      "thead",
      el(
        "tr",
        headings.map((heading, column) => cell("th", column, heading.replace(">", ""))),
      ),
    ),
    el(
      "tbody",
      rows.map((row) =>
        el(
          "tr",
          row.map((content, column) => cell("td", column, content)),
        ),
      ),
    ),
  );
}

export const facts = (pairs) =>
  el(
    "dl",
    pairs.map(([name, value]) => [el("dt", name), el("dd", value)]),
  );

export function bar(share, marks = {}) {
  const place = (part) => `${100 * Math.min(part || 0, 1)}%`;
  return el(
    "div.bar",
    styled(el("i.fill"), { width: place(share) }),
    Object.entries(marks).map(([mark, at]) => at >= 0 && styled(el(`i.${mark}`), { left: place(at) })),
  );
}

// Only what differs is replaced, so that focus, selections and clicks survive a refresh.
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(child.cloneNode()))
      show(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}
