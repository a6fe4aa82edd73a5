-- The health of a Service. Argo CD's own check, which this replaces, calls any Service with an address healthy.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function health(word, condition)
  return { status = word, message = (condition.reason or "") .. ": " .. (condition.message or "") }
end

if (obj.spec or {}).type ~= "LoadBalancer" then
  return { status = "Healthy" }
end

local refused, served = conditions.LoadBalancerPortsError, conditions["marline.dev/Served"]
if refused ~= nil and refused.status == "True" then
  -- The fleet may come later in the same sync.
  return health(refused.reason == "FleetNotFound" and "Progressing" or "Degraded", refused)
elseif served ~= nil and served.status ~= "True" then
  return health(served.reason == "UnsupportedBackend" and "Degraded" or "Progressing", served)
elseif #((status.loadBalancer or {}).ingress or {}) == 0 then
  return { status = "Progressing", message = "the load balancer has no address yet" }
end
return { status = "Healthy" }
