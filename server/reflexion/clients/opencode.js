// Written by `reflexion install opencode`, which replaces it. It adds Reflexion's server, and
// hands what happens to `reflexion hook`.
import { spawn } from "node:child_process"

const SETUP = {}
const TOOLS = /^(bash|edit|write|apply_patch|shell|patch|.*reflexion_remember)$/
// This one is for Claude Code's hooks, so the model is not shown it.
const HOOK_TOOL = "reflexion_reflexion_hook"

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

// `parents` has the parent of each subagent's session. `show` takes a line for the person.
const reporter = (parents, show) => {
  const briefings = new Map()
  const rootOf = (id) => (parents.get(id) ? rootOf(parents.get(id)) : id)
  const tell = async (event, id, more) => {
    const session = { session_id: rootOf(id), agent_id: parents.get(id) ? id : "" }
    const answer = await ask({ hook_event_name: event, ...session, ...more })
    if (answer?.systemMessage) show?.(answer.systemMessage).catch(() => {})
    const output = answer?.hookSpecificOutput
    return output?.permissionDecisionReason ?? output?.additionalContext
  }
  return {
    reminder: (id, cwd, prompt) => tell("chat.message", id, { cwd, prompt }),
    // An exception is the only way to stop a call, and the model gets its message.
    hold: async (id, cwd, tool, input) => {
      const reason = await tell("tool.execute.before", id, { cwd, tool, state: { input } })
      if (reason) throw new Error(reason)
    },
    advice: (id, cwd, tool, state) => tell("tool.execute.after", id, { cwd, tool, state }),
    // The system prompt is built anew for each request.
    briefing: (id, cwd) => {
      if (!briefings.has(id)) briefings.set(id, tell("session.started", id, { cwd }))
      return briefings.get(id)
    },
    compacted: (id) => parents.get(id) || briefings.delete(id),
  }
}

const serverEntry = () => {
  const { command, args, env } = SETUP.server
  return { type: "local", command: [command, ...args], environment: env }
}

// OpenCode 1 calls this.
const server = async ({ directory, client }) => {
  const parents = new Map()
  const toast = async (message) => client.tui.showToast({ body: { message, variant: "info" } })
  const report = reporter(parents, toast)

  return {
    config: async (config) => {
      config.mcp ??= {}
      config.mcp.reflexion ??= serverEntry()
      if (typeof config.permission !== "string")
        config.permission = { ...config.permission, [HOOK_TOOL]: "deny" }
    },

    event: async ({ event: { type, properties } }) => {
      if (type.startsWith("session.") && properties?.info?.parentID)
        parents.set(properties.info.id, properties.info.parentID)
      if (type === "session.compacted") report.compacted(properties?.sessionID)
    },

    // Some models take only one system message.
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const briefing = sessionID && (await report.briefing(sessionID, directory))
      if (briefing) system.push([system.pop(), briefing].filter(Boolean).join("\n\n"))
    },

    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      const prompt = typed.map((part) => part.text).join("\n")
      const text = prompt && (await report.reminder(sessionID, directory, prompt))
      if (text) parts.push({ ...typed.at(-1), id: `${typed.at(-1).id}r`, text, synthetic: true })
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (TOOLS.test(tool)) await report.hold(sessionID, directory, tool, args)
    },

    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!TOOLS.test(tool) || !result) return
      const state = { input: args, output: result.output, metadata: result.metadata }
      const advice = await report.advice(sessionID, directory, tool, state)
      if (advice) result.output += `\n\n${advice}`
    },
  }
}

// OpenCode 2 calls this.
const setup = async ({ location: { directory }, mcp, session, tool }) => {
  const parents = new Map()
  const report = reporter(parents)
  const meet = async (sessionID) => {
    if (!sessionID || parents.has(sessionID)) return
    const parent = (await session.get({ sessionID }).catch(() => {}))?.parentID
    parents.set(sessionID, parent)
    await meet(parent)
  }

  await mcp.transform((all) => all.get("reflexion") || all.set("reflexion", serverEntry()))
  await tool.transform((all) => all.remove(HOOK_TOOL))
  await session.hook("compaction", ({ sessionID }) => void report.compacted(sessionID))

  await session.hook("context", async ({ sessionID, system }) => {
    await meet(sessionID)
    const text = await report.briefing(sessionID, directory)
    if (text) system.push({ type: "text", text })
  })

  await session.hook("prompt", async ({ sessionID, prompt }) => {
    await meet(sessionID)
    const text = await report.reminder(sessionID, directory, prompt.text)
    if (text) prompt.text += `\n\n${text}`
  })

  await tool.hook("execute.before", async (call) => {
    if (!TOOLS.test(call.tool)) return
    await meet(call.sessionID)
    await report.hold(call.sessionID, directory, call.tool, call.input)
  })

  await tool.hook("execute.after", async (call) => {
    if (!TOOLS.test(call.tool) || !call.result) return
    await meet(call.sessionID)
    const { content: given = [], metadata } = call.result
    const content = typeof given === "string" ? [{ type: "text", text: given }] : given
    const state = { input: call.input, content, metadata }
    const text = await report.advice(call.sessionID, directory, call.tool, state)
    if (text) call.result = { ...call.result, content: [...content, { type: "text", text }] }
  })
}

export default { id: "reflexion", server, setup }
