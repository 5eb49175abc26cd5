// A basket is a list of { name, cents, quantity }.

function itemCount(items) {
  return items.reduce((count, item) => count + item.quantity, 0);
}

function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.cents;
  }
  return sum;
}

function remove(items, name) {
  return items.filter((item) => item.name !== name);
}

module.exports = { itemCount, total, remove };
