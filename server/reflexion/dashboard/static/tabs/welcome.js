// What a project with nothing in it shows: how to begin.

import { h } from "../dom.js";
import { output } from "../parts.js";

const STEPS = [
  [
    "Connect your agent",
    "Its failures are then kept as they happen.",
    "reflexion install claude-code",
  ],
  ["Or learn from past sessions", "It reads your agents' own logs.", "reflexion learn"],
  [
    "Or note a first lesson",
    "It appears here at once.",
    'reflexion note "Run the migrations before the tests."',
  ],
  ["Or look around first", "This opens a sample store.", "reflexion demo --dashboard"],
];

export default {
  title: "Welcome",
  load: () => null,
  draw: (_, { projects }) =>
    h(
      "div.welcome",
      h("h1", "Nothing has been learned here yet"),
      h(
        "p.muted",
        "When an agent fails, Reflexion keeps the lesson and hands it back the next time. ",
        projects.length > 1 && "The switch above lists the projects that have records.",
      ),
      STEPS.map(([title, text, command]) =>
        h("section.card", h("h2", title), h("p.muted", text), output(command)),
      ),
    ),
};
