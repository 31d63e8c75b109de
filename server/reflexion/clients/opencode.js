// Written by `reflexion install opencode`, which replaces it. It adds Reflexion's server, and
// hands what happens to `reflexion hook`.
import { spawn } from "node:child_process"

const SETUP = {}
const TOOLS = ["bash", "edit", "write", "apply_patch"]

// OpenCode waits for a handler for ever, and an exception would replace a command's output.
const ask = (payload) =>
  new Promise((resolve) => {
    const [program, ...args] = SETUP.hook
    const child = spawn(program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true })
    const timer = setTimeout(() => (child.kill("SIGKILL"), resolve("")), SETUP.limitMs)
    let printed = ""
    const end = () => (clearTimeout(timer), resolve(printed))
    child.on("error", end).on("close", end)
    child.stdout.setEncoding("utf8").on("data", (text) => (printed += text))
    child.stdin.on("error", () => {}).end(JSON.stringify(payload))
  })
    .then(JSON.parse)
    .catch(() => ({}))

export const Reflexion = async ({ directory, client }) => {
  const parents = new Map()
  const briefings = new Map()
  const rootOf = (id) => (parents.has(id) ? rootOf(parents.get(id)) : id)
  const show = async (message) => client.tui.showToast({ body: { message, variant: "info" } })
  const tell = async (event, id, more) => {
    const answer = await ask({
      hook_event_name: event,
      session_id: rootOf(id),
      agent_id: parents.has(id) ? id : "",
      cwd: directory,
      ...more,
    })
    if (answer?.systemMessage) show(answer.systemMessage).catch(() => {})
    return answer?.hookSpecificOutput?.additionalContext
  }

  return {
    config: async (config) => {
      const { command, args, env } = SETUP.server
      config.mcp ??= {}
      config.mcp.reflexion ??= { type: "local", command: [command, ...args], environment: env }
      // A tool that is denied is not shown to the model, and this one is for Claude Code's hooks.
      if (typeof config.permission !== "string")
        config.permission = { ...config.permission, reflexion_reflexion_hook: "deny" }
    },

    event: async ({ event: { type, properties } }) => {
      if (type.startsWith("session.") && properties?.info?.parentID)
        parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.compacted" && !parents.has(properties?.sessionID))
        briefings.delete(properties?.sessionID)
    },

    // The system prompt is built anew for each request. Some models take only one.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      if (!sessionID) return
      if (!briefings.has(sessionID)) briefings.set(sessionID, tell("session.started", sessionID))
      const briefing = await briefings.get(sessionID)
      if (briefing) system.push([system.pop(), briefing].filter(Boolean).join("\n\n"))
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!TOOLS.includes(tool) || !result) return
      const state = { input: args, output: result.output, metadata: result.metadata }
      const advice = await tell("tool.execute.after", sessionID, { tool, state })
      if (advice) result.output += `\n\n${advice}`
    },
  }
}
