-- Runs one function of one script under the limits. Python's callbacks stay in here, out of any script's reach.

local order, encode, environment_factory, cpu_seconds, cap_memory, python_kube = ...

local CHUNK = "=script"
local INSTRUCTIONS_PER_CHECK = 1000

local function call_kube(name, ...)
  local arguments = encode({ ... }, select("#", ...))
  -- Reaching the cap while Python builds the answer would hang the process.
  cap_memory(false)
  local called, answer = pcall(python_kube, name, arguments)
  cap_memory(true)
  if not called then
    error("kube." .. name .. " cannot read its arguments", 0)
  elseif answer.failure then
    error("kube." .. name .. ": " .. answer.failure, 0)
  end
  return answer.value
end

local new_globals = environment_factory(order, call_kube)

-- The stack of a coroutine outlives its error, even a lack of memory, for which Lua calls no handler.
local function innermost_line(thread)
  local level = 0
  repeat
    local frame = debug.getinfo(thread, level, "Sl")
    if frame and frame.source == CHUNK then
      return frame.currentline
    end
    level = level + 1
  until not frame
end

local function functions_defined(globals)
  local names = {}
  for name, value in order.pairs(globals) do
    if type(name) == "string" and type(value) == "function" and debug.getinfo(value, "S").source == CHUNK then
      names[#names + 1] = name
    end
  end
  return table.concat(names, ", ")
end

local function text_of(raised)
  if type(raised) == "string" or type(raised) == "number" then
    return tostring(raised)
  end
  return "raised a " .. type(raised) .. " value as an error"
end

-- `arguments` is nil to stop short of the call, and `name` is "" for a script of Argo CD's, which is its own function.
-- Returns a table with `json`, or with `failure` or `defined`.
return function(source, rewritten, name, arguments, results)
  local call = { repeatable = true }
  local globals = new_globals(call)

  local function compile(text)
    return load(text, CHUNK, "t", globals)
  end

  local thread = coroutine.create(function()
    local chunk, problem = compile(rewritten)
    if not chunk then
      -- The message should quote what the author wrote.
      error(select(2, compile(source)) or problem, 0)
    end
    if name == "" then
      -- Unlike Karmada, Argo CD has gsub. What it builds counts against the memory cap.
      globals.obj, globals.string.gsub = arguments and arguments[1], string.gsub
      call.json = arguments and encode({ chunk(order.ordered) }, results)
      return
    end
    chunk(order.ordered)
    if type(globals[name]) ~= "function" then
      call.defined = functions_defined(globals)
    elseif arguments then
      call.json = encode({ globals[name](table.unpack(arguments, 1, arguments.count)) }, results)
    end
  end)

  local deadline = os.clock() + cpu_seconds
  debug.sethook(thread, function()
    if os.clock() > deadline then
      call.out_of_time = true
      error("out of time", 0)
    end
  end, "", INSTRUCTIONS_PER_CHECK)

  cap_memory(true)
  local succeeded, raised = coroutine.resume(thread)
  cap_memory(false)
  -- Lua's table of hooks would keep the thread, and all that it holds, alive.
  debug.sethook(thread)
  if not succeeded then
    call.failure, call.line = text_of(raised), innermost_line(thread)
  end
  return call
end
