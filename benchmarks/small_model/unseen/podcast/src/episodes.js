// An episode is { title, seconds, published }.

function totalSeconds(episodes) {
  return episodes.reduce((sum, episode) => sum + episode.seconds, 0);
}

function formatLength(seconds) {
  const minutes = Math.floor(seconds / 60);
  const rest = seconds % 60;
  return `${minutes}:${rest}`;
}

function newestFirst(episodes) {
  return [...episodes].sort((a, b) => b.published - a.published);
}

module.exports = { totalSeconds, formatLength, newestFirst };
