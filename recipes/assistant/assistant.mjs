// Greet whoever speaks, from Node.js. The arguments are passed on to `sv-gmm listen`.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const listener = spawn("sv-gmm", ["listen", "--json", ...process.argv.slice(2)], {
  stdio: ["inherit", "pipe", "inherit"],
});
listener.on("close", (status) => (process.exitCode = status ?? 1));

for await (const line of createInterface({ input: listener.stdout })) {
  const turn = JSON.parse(line);
  if (turn.error) console.log(`I have stopped listening (${turn.error.kind}).`);
  else if (turn.speaker) console.log(`Hello, ${turn.speaker}.`);
  else if (turn.likely) console.log(`Is that you, ${turn.likely}?`);
  else if (turn.score === null) console.log("I cannot hear you well enough.");
  else console.log("Hello, guest.");
}
