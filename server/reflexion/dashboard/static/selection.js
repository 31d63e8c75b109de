// Keeps the words that a person has selected while the page is drawn again.

function textsIn(root) {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  return texts;
}

/** The selection is lost only if the text that it begins or ends in has changed. */
export function keepingSelection(root, redraw) {
  const selection = getSelection();
  const range = !selection.isCollapsed && selection.getRangeAt(0);
  const selected = range ? textsIn(root).filter((text) => range.intersectsNode(text)) : [];
  if (!selected.length) return redraw();

  // Lists grow at the top, so equal texts are counted from the bottom.
  const alike = ({ data }) =>
    textsIn(root)
      .filter((text) => text.data === data)
      .reverse();
  const [first, last] = [selected[0], selected.at(-1)];
  const from = first === range.startContainer ? range.startOffset : 0;
  const to = last === range.endContainer ? range.endOffset : last.length;
  const places = [first, last].map((text) => alike(text).indexOf(text));
  redraw();
  const [start, end] = [first, last].map((text, n) => alike(text)[places[n]]);
  if (start && end) selection.setBaseAndExtent(start, from, end, to);
}
