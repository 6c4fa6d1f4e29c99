// Lays an acyclic graph out in layers. "along" is the way that tuples flow, and "across" the other.

const SWEEPS = 4;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

// layout takes each node's size as { along, across }. It returns the whole's size, each node's
// centre, and for each edge the places that it passes through, its ends included.
export function layout(sizes, edges, gap) {
  const places = sizes.map((size) => ({ size, layer: 0, before: [], after: [] }));
  for (let moved = true; moved; ) {
    moved = false;
    for (const { from, to } of edges) {
      if (places[to].layer <= places[from].layer) [places[to].layer, moved] = [places[from].layer + 1, true];
    }
  }
  const layers = [];
  const enter = (place) => (layers[place.layer] ??= []).push(place);
  places.forEach(enter);

  // An edge that skips layers gets a place in each, so that it passes between their nodes.
  const routes = edges.map(({ from, to }) => {
    const route = [places[from]];
    for (let layer = places[from].layer + 1; layer < places[to].layer; layer++) {
      route.push({ size: { along: 0, across: 4 }, layer, before: [], after: [] });
      enter(route.at(-1));
    }
    route.push(places[to]);
    route.slice(1).forEach((place, i) => {
      place.before.push(route[i]);
      route[i].after.push(place);
    });
    return route;
  });

  let along = 0;
  for (const layer of layers) {
    const depth = Math.max(...layer.map((place) => place.size.along));
    layer.forEach((place) => Object.assign(place, { along: along + depth / 2, depth, across: 0 }));
    along += depth + gap.along;
    align(layer, "before", gap.across);
  }
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    layers.toReversed().forEach((layer) => align(layer, "after", gap.across));
    layers.forEach((layer) => align(layer, "before", gap.across));
  }

  const all = layers.flat();
  const least = all.reduce((least, place) => Math.min(least, place.across - place.size.across / 2), Infinity);
  all.forEach((place) => (place.across -= least));
  const across = all.reduce((most, place) => Math.max(most, place.across + place.size.across / 2), 0);
  return { size: { along: along - gap.along, across }, places, routes };
}

// align puts each place as near to the middle of its neighbours on one side as the others allow.
// Places that would overlap form a block, which is centred on what they wish for.
function align(layer, side, gap) {
  layer.forEach((place) => (place.wish = place[side].length ? mean(place[side].map((other) => other.across)) : place.across));
  layer.sort((a, b) => a.wish - b.wish);
  let offset = 0;
  const blocks = [];
  for (const place of layer) {
    place.offset = offset + place.size.across / 2;
    offset += place.size.across + gap;
    let block = { members: [place], shift: place.wish - place.offset };
    while (blocks.length > 0 && blocks.at(-1).shift > block.shift) {
      const members = blocks.pop().members.concat(block.members);
      block = { members, shift: mean(members.map((member) => member.wish - member.offset)) };
    }
    blocks.push(block);
  }
  for (const { members, shift } of blocks) members.forEach((place) => (place.across = place.offset + shift));
}
