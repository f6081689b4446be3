within BuildingCosim.Fluid;
connector Inlet "Where a stream enters a component"
  input Real m_flow(unit = "kg/s") "Mass flow, never negative";
  input Real T(unit = "K", nominal = 300) "Temperature";
end Inlet;
