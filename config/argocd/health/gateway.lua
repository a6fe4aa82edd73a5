-- The health of Gateway API's kinds. It replaces Argo CD's own checks, so it judges other controllers' objects too.
local CONTROLLER, SERVED = "marline.dev/gateway", "marline.dev/Served"
local RANK = { Healthy = 1, Progressing = 2, Degraded = 3 }
-- marline's reasons that time, or another object, puts right.
local WAITING = {
  AddressNotAssigned = true, BackendNotFound = true, NoEnvoys = true, NoResources = true,
  Paused = true, Pending = true, SecretNotFound = true, WriteRefused = true,
}

local status, worst = obj.status or {}, nil

local function note(word, message)
  if worst == nil or RANK[word] > RANK[worst.status] then
    worst = { status = word, message = message }
  end
end

local function words(condition)
  return (condition.reason or "") .. ": " .. (condition.message or "")
end

local function by_type(holder)
  local all = {}
  for _, condition in ipairs(holder.conditions or {}) do
    all[condition.type] = condition
  end
  return all
end

local function is_current(condition)
  return condition ~= nil and (condition.observedGeneration or obj.metadata.generation) == obj.metadata.generation
end

local function judge(conditions, is_ours)
  for _, name in ipairs({ "Conflicted", "PartiallyInvalid" }) do
    if is_current(conditions[name]) and conditions[name].status == "True" then
      note("Degraded", words(conditions[name]))
    end
  end
  for _, name in ipairs({ "Accepted", "ResolvedRefs", "Programmed" }) do
    local condition = conditions[name]
    if is_current(condition) and condition.status ~= "True" then
      local waits = condition.status ~= "False" or condition.reason == "Pending"
        or (is_ours and WAITING[condition.reason])
        or (name == "Programmed" and not (is_ours and condition.reason == "Rejected"))
      note(waits and "Progressing" or "Degraded", words(condition))
    end
  end
  -- A shadowed route is only a warning, as it may be waiting for the one that it replaces to be pruned.
  local fine = conditions["marline.dev/Shadowed"] or conditions.Programmed or conditions.Accepted
  if fine ~= nil then
    note("Healthy", words(fine))
  end
end

local unseen = { status = "Progressing", message = "its controller has not seen this generation yet" }

if obj.kind == "GatewayClass" or obj.kind == "Gateway" or obj.kind == "ListenerSet" then
  local conditions = by_type(status)
  local served = conditions[SERVED]
  if not is_current(conditions.Accepted) then
    return unseen
  elseif is_current(served) then
    -- It sums up the object and all of its listeners.
    note(served.status == "True" and "Healthy" or WAITING[served.reason] and "Progressing" or "Degraded", words(served))
    return worst
  elseif conditions.Programmed ~= nil and not is_current(conditions.Programmed) then
    return unseen
  end
  judge(conditions, false)
  for _, listener in ipairs(status.listeners or {}) do
    judge(by_type(listener), false)
  end
  return worst
end

local entries, answered, has_ours = status.parents or status.ancestors or {}, 0, false
if obj.kind == "BackendTLSPolicy" and #entries == 0 then
  return { status = "Healthy", message = "no route uses it" }
end
for _, entry in ipairs(entries) do
  local conditions, is_ours = by_type(entry), entry.controllerName == CONTROLLER
  has_ours = has_ours or is_ours
  if is_current(conditions.Accepted) then
    answered = answered + 1
    judge(conditions, is_ours)
  elseif is_ours then
    -- Another's old entry is passed over, as that controller may be gone.
    return unseen
  end
end
if has_ours and answered < #((obj.spec or {}).parentRefs or {}) then
  note("Progressing", "no controller has answered for one of its parentRefs: check that the parent exists")
end
return worst or unseen
