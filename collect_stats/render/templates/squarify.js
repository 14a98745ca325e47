// The squarified layout of Bruls, Huizing and van Wijk: fill strips while boxes get squarer.

// Gives [node, x, y, width, height] for each of `sorted`, which have bytes and come largest first.
function squarify(sorted, width, height) {
  const scale = (width * height) / sum(sorted.map((node) => node.bytes));
  const boxes = [];
  let [x, y, start] = [0, 0, 0];
  while (start < sorted.length) {
    const upright = width - x >= height - y;
    const side = upright ? height - y : width - x;
    let [end, area, best] = [start, 0, Infinity];
    for (; end < sorted.length; end++) {
      const grown = area + sorted[end].bytes * scale;
      const square = (grown / side) ** 2;
      const worst = Math.max((sorted[start].bytes * scale) / square, square / (sorted[end].bytes * scale));
      if (worst > best) break;
      [area, best] = [grown, worst];
    }
    const depth = area / side;
    let along = upright ? y : x;
    for (const node of sorted.slice(start, end)) {
      const length = (node.bytes * scale) / depth;
      boxes.push(upright ? [node, x, along, depth, length] : [node, along, y, length, depth]);
      along += length;
    }
    [x, y, start] = upright ? [x + depth, y, end] : [x, y + depth, end];
  }
  return boxes.filter(([, , , w, h]) => w >= 1 && h >= 1);
}
