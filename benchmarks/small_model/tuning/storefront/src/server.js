const http = require("http");
const { total } = require("./basket");

http
  .createServer((request, response) => response.end(`Your basket: ${total([])} cents`))
  .listen(process.env.PORT || 3000);
