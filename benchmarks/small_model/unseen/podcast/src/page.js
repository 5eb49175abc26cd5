const { formatLength, newestFirst } = require("./episodes");

function listing(episodes) {
  return newestFirst(episodes).map((each) => `${each.title} (${formatLength(each.seconds)})`);
}

module.exports = { listing };
