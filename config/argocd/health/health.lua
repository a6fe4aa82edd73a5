-- The health of any marline.dev resource. Argo CD sets `obj`, and offers no string library.
if obj.kind == "EnvoyProfile" then
  return { status = "Healthy", message = "the GatewayClass or Gateway that names it reports its faults" }
end

local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready, stalled = conditions.Ready, conditions.Stalled
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "marline has not seen this generation yet" }
end

local function health(word, condition)
  return { status = word, message = (condition.reason or "") .. ": " .. (condition.message or "") }
end

if stalled ~= nil and stalled.status == "True" then
  return health("Degraded", stalled)
elseif ready.status == "True" then
  return health("Healthy", ready)
end
return health("Progressing", ready)
