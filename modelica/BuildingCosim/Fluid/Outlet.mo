within BuildingCosim.Fluid;
connector Outlet "Where a stream leaves a component"
  output Real m_flow(unit = "kg/s") "Mass flow, never negative";
  output Real T(unit = "K", nominal = 300) "Temperature";
end Outlet;
